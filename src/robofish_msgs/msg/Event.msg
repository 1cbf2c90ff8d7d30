std_msgs/Header header
string source  # the node
string kind    # armed, disarmed, fault, swap, reset, trial_start, phase, trial_end
string detail  # a JSON object
