"""What happened in a run, as typed events, and the readers that say what led to what.

The extension records them from listeners and by comparing IR. Actions and other programs' action logs give
events of the same types.
"""
