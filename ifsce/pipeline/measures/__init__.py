"""What is measured in the labels: zones and objects, in real units."""
