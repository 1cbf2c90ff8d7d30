std_msgs/Header header
bool running
string phase           # home, acclimation, milling or leading; around them, starting and saving; else empty
float64 phase_elapsed  # seconds
float64 phase_limit    # seconds; 0 for none
string subject
string treatment
string outcome         # of the last trial: completed, not_emerged, aborted or faulted
string folder          # its recording; empty if there is none
bool swaps_locked
string study           # a JSON object for the trial form: name, treatments, next_treatment, fields; empty without a study
