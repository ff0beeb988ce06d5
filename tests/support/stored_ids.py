"""A framework ID as other schedulers have left it in ZooKeeper."""


def protobuf(framework_id):
    return b"\x0a" + bytes([len(framework_id)]) + framework_id.encode()


def java_string(framework_id):
    return b"\xac\xed\x00\x05\x74\x00" + bytes([len(framework_id)]) + framework_id.encode()


def java_object(framework_id):
    message = protobuf(framework_id)
    return (
        b"\xac\xed\x00\x05sr\x007com.google.protobuf.GeneratedMessageLite$SerializedForm"
        + bytes(8)
        + b"\x02\x00\x02[\x00\x07asBytest\x00\x02[BL\x00\x10messageClassNamet\x00\x12"
        + b"Ljava/lang/String;xpur\x00\x02[B\xac\xf3\x17\xf8\x06\x08T\xe0\x02\x00\x00xp"
        + len(message).to_bytes(4)
        + message
        + b"t\x00#org.apache.mesos.Protos$FrameworkID"
    )


def java_object_in_envelope(framework_id):
    value = java_object(framework_id)
    length = bytes([len(value) & 0x7F | 0x80, len(value) >> 7])
    return b"\x0a\x0bframeworkid\x12\x10" + bytes(range(16)) + b"\x1a" + length + value


WRAPPERS = (java_object_in_envelope, java_object, java_string, protobuf)
