"""The `article` preset: Part 47 of Dmitriy Gizlyk's "Neural networks made easy", as published."""
