# The Tower Game, with the sizes of section 6.3 of the MMDCRBM paper.
# The preset expects two columns of skeletons in recordings.csv, under any names.
streams:
  player1: {kind: skeleton, rate: 30, layout: kinect_v1, transform: pose84}
  player2: {kind: skeleton, rate: 30, layout: kinect_v1, transform: pose84}
models:
  mmdcrbm:
    hidden: 30
    history: 10
    fusion_hidden: 200
    fusion_history: 5
