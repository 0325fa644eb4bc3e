"""From a checkout to what users install: the image, the charts and the plain manifests. The Makefile runs this."""
