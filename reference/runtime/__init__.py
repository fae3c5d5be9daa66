"""The learners and streams that users hold, around the flat modules' functions (docs/api.md).

They add settings, checks on input, a stream cut anywhere, many runs at once, files and warnings.
"""
