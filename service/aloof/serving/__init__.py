"""The app as a process that listens, or as several behind one port."""
