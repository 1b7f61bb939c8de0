"""Reports on models and policies, from files of comments."""
