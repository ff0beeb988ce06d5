"""Everything that is wrong with a service, found before anything is reserved.

That is what Mesos would refuse, what it would accept but mishandle, and our own limits.
"""
