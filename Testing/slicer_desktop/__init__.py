"""Runs the scenarios in desktop Slicer, with key and mouse events from the operating system."""
