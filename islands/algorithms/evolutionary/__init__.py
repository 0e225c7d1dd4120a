"""Methods that breed a population: genetic algorithms, evolution strategies, and their forms for several objectives."""
