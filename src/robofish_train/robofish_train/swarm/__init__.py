"""Independent dueling DQN for the grid swarm."""
