"""The evaluation of leaders in simulation, as in Section 6 of the thesis and beyond."""
