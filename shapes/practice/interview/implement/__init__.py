"""The Implement round. Each folder is an exercise, in the format of those under lessons/."""
