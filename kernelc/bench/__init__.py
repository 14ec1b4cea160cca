"""Times ops on a device, and searches for the variants and tunables that are fastest there."""
