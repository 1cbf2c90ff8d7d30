# A study: robofish tank --config rig.yaml --study study.yaml --record recordings
format: 1
name: learned against scripted
seed: 2027      # decides the order of the treatments
repeats: 2      # each block holds every treatment twice

trial:          # seconds, and metres from the tank's centre
  homing: 30
  home: [-0.2, -0.2]
  acclimation: 60
  milling: 180
  mill_center: [-0.15, -0.15]
  start_area: [-0.5, -0.5, -0.3, -0.3]
  leading: 600

treatments:
  learned: leader
  scripted: escort
  control:
    policy: still
    trial:
      leading: 300

fields:
  sex: [female, male]
  length: {unit: mm, minimum: 5, maximum: 60}
  temperature: {unit: °C, minimum: 15, maximum: 35}
  tank_of_origin: {required: false}
