image: localhost/busybox:1  # Any image with sleep.
