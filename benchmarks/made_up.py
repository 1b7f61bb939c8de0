"""Endless comments for the runs of millions. They repeat, and Tidegate caches none."""

import random

_OPENINGS = ["Thanks for", "I liked", "Has anyone tried", "We talked about", "Looking forward to"]
_THINGS = ["the new timetable", "that recipe", "the second chapter", "your photos", "the garden"]
_RUDE = ["you clown", "what a dumb take", "shut up already"]


def made_up(count):
    """Short and mostly calm, so that reading and writing weigh more than with real traffic."""
    chance = random.Random(0)
    for _ in range(count):
        rude = f", {chance.choice(_RUDE)}" if chance.random() < 0.005 else ""
        yield f"{chance.choice(_OPENINGS)} {chance.choice(_THINGS)}{rude}"
