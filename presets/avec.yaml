# AVEC, with the sizes of section 6.3 of the MMDCRBM paper.
# The preset expects the streams video and audio.
streams:
  video: {kind: signal, components: 32}
  audio: {components: 100}
models:
  mmdcrbm:
    hidden: 150
    history: {video: 10, audio: 5}
    fusion_hidden: 300
    fusion_history: 5
