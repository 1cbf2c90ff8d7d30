# Running scores since the trial began.
std_msgs/Header header
uint64 steps
float64 seconds
uint32 goals
float64 goals_per_minute
float64 follow_cm_s
float64 latency_ms_p50
float64 latency_ms_p99
