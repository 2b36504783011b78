"""From files to a frozen `Program`: the images, and the names that are looked up in each."""
