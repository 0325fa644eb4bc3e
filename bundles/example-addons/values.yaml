image: localhost/bundle-provisioner:0.1.0  # Any image with python3.
