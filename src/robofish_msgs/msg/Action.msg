std_msgs/Header header            # the stamp of the observation
builtin_interfaces/Time captured  # as in Observation
uint64 step
float64 turn                      # radians, counter-clockwise, over one period
float64 forward                   # metres, over one period
float64 period                    # seconds
string policy                     # the leader that chose it; for a file, NAME@ and 12 digits of its SHA-256
