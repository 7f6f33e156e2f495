"""Shadow mode: a candidate's settings judge each request again, once it has been answered.

By then a delete or a create has happened. So a `Witness` notes the facts and the kernel's reply
as the enforced path met them, and the candidate is rehearsed on those.
"""
