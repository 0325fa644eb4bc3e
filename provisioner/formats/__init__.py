"""From the files of a source to a chart that Helm can install."""
