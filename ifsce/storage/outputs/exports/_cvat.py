"""Advice for every format that CVAT imports."""

KEEP_MASKS = 'In CVAT\'s upload dialog, switch off "Convert masks to polygons", or pixels lose their class.'
