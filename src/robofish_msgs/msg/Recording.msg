# From the recorder, on every change and at least twice a second.
std_msgs/Header header
string folder  # the open recording; empty if there is none
string error   # why it cannot be written; otherwise empty
