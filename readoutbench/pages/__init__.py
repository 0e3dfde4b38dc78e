"""Results as HTML: the page that a run leaves, and the tables and charts that a leaderboard shares."""
