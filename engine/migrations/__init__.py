"""What opens the runs, exports, pickles and settings files that earlier releases stored."""
