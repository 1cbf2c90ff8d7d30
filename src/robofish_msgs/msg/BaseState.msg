# From the serial driver or the simulator, on every change and at least twice a second.
std_msgs/Header header
bool armed
bool faulted            # the last disarming was a fault, not a user's stop
string reason           # why the wheels are stopped or disarmed; otherwise empty
float64[] delay         # the loop's measured delay in seconds; empty until there is one
