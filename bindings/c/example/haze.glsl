float haze(float distance, float density) {
    return 1.0 - exp(-distance * density);
}
