"""From a finished run to its mistakes, the labels that look wrong, and the texts most worth labelling."""
