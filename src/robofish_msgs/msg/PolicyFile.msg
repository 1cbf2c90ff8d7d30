# The bytes of a policy file as they were loaded, for the recorder.
std_msgs/Header header
string policy  # as in Action
uint8[] data
