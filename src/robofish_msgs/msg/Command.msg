# What motion made of one action or teleoperation command. It follows the cmd_vel it describes.
std_msgs/Header header  # the stamp of the action
uint64 step             # of the action; 0 for teleoperation
float64 period          # seconds
float64 asked_linear    # m/s
float64 asked_angular   # rad/s
float64 linear          # as sent on cmd_vel
float64 angular
bool guarded            # the wall guard changed it
string stop_reason      # why a stop was sent in its place; otherwise empty
float64 latency         # seconds on the wall clock from capture to cmd_vel
