# ChaLearn 2014 gestures, with the sizes of section 6.3 of the MMDCRBM paper.
streams:
  skeleton: {kind: skeleton, rate: 20, layout: kinect_v1, up_axis: y, transform: pose84}
  audio: {kind: audio, transform: learned_audio}
features:
  audio: {n_mels: 40}
models:
  mmdcrbm:
    hidden: {skeleton: 30, audio: 200}
    history: {skeleton: 10, audio: 5}
    spacing: 0
    fusion_hidden: 200
    fusion_history: 5
