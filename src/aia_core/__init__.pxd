# Makes the public modules available to cimport.
