"""The grid swarm of Lange (2019): agents that flee a predator and are paid for schooling."""
