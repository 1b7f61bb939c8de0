"""Trains, calibrates and exports the models that Tidegate serves."""
