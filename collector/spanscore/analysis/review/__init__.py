"""Review queues: samples of a run or of live traffic, for people to label."""
