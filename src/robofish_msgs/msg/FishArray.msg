# The fish of one frame. It may be empty.
std_msgs/Header header  # the capture time, in the frame "tank"
Fish[] fish
