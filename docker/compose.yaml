# docker compose -f docker/compose.yaml up sim
# DATA=/path/with/rig.yaml docker compose -f docker/compose.yaml up tank
x-robofish: &robofish
  image: robofish
  build:
    context: ..
    dockerfile: docker/Dockerfile
  # The host's loopback and shared memory, so that the console and ROS reach this host and no other.
  network_mode: host
  ipc: host
  init: true
  stop_signal: SIGINT
  stop_grace_period: 30s
  environment:
    - ROS_DOMAIN_ID

services:
  sim:
    <<: *robofish
    command: ros2 launch robofish_bringup sim.launch.py

  tank:
    <<: *robofish
    command: ros2 launch robofish_bringup tank.launch.py config:=rig.yaml
    volumes:
      - ${DATA:-..}:/data
      # All of /dev, because a serial port may come back under another number.
      - /dev:/dev
    device_cgroup_rules:
      - c 81:* rw   # cameras
      - c 166:* rw  # ttyACM
      - c 188:* rw  # ttyUSB
