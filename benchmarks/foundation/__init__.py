"""The pretrained network beside Chronos-2 and naive forecasts, on fixed origins."""
