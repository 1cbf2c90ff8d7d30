"""Actions in, wheel commands out."""
