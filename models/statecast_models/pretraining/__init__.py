"""Making the pretrained weights, from public sensor series and simulated ones. It needs the extra `pretrain`."""
