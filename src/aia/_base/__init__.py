"""What every layer uses: arrays, words, options, the stages' protocols and workers."""
