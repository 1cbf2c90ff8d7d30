# The simulator's true state.
std_msgs/Header header
geometry_msgs/Pose robot
Fish[] fish
float64[] zones  # for each fish, the outer radii of repulsion, orientation and attraction
