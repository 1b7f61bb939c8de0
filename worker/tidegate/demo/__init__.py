"""The whole pipeline on embedded servers."""
