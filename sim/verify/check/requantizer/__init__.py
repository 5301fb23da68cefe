"""Checking someone else's requantizer, rounder or saturator."""
