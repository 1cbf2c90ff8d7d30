"""How real a simulated fish is: recordings, their simulated twins, and the distance between."""
