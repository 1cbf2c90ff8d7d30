# One speed command as written to the serial port.
std_msgs/Header header  # the time of writing
int32 left              # encoder ticks per control frame
int32 right
