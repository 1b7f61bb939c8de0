"""From labelled files to token windows with targets."""
