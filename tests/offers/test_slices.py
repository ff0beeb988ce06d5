from stanchion.offers.reasons import NoDisk, PortNotOffered, Shortage, TooFewPorts
from stanchion.offers.slices import take_slices
from stanchion.values.needs import Needs, Port, Volume
from stanchion.values.resources import DiskSource, DiskType, Persistence, Reservation, Resource

STATIC = (Reservation("db"),)
OWN = (Reservation("db", True, "me", (("claim", "db-0"),)),)


def disk(size, disk_type=DiskType.ROOT, reservations=()):
    source = None if disk_type is DiskType.ROOT else DiskSource(disk_type, f"/mnt/{size}")
    return Resource("disk", size, reservations, source)


def test_a_scalar_is_drawn_from_labelled_then_reserved_then_unreserved():
    offered = [Resource("cpus", 4000), Resource("cpus", 1000, STATIC), Resource("cpus", 500, OWN)]
    assert take_slices(Needs.of(cpus=2), offered).unwrap().resources == (
        Resource("cpus", 500, OWN),
        Resource("cpus", 1000, STATIC),
        Resource("cpus", 500),
    )


def test_roles_leave_other_resources_alone():
    offered = [Resource("cpus", 4000), Resource("cpus", 1000, STATIC)]
    unreserved = take_slices(Needs.of(cpus=2, roles=["*"]), offered)
    assert unreserved.unwrap().resources == (Resource("cpus", 2000),)
    assert take_slices(Needs.of(cpus=2, roles=["db"]), offered).failure() == (
        Shortage("cpus", 2000, 1000),
    )


def test_a_service_that_takes_only_unreserved_resources_may_use_what_it_reserved_from_them():
    own = (Resource("cpus", 1000, OWN),)
    assert take_slices(Needs.of(cpus=1, roles=["*"]), own).unwrap().resources == own


def test_a_dynamic_port_does_not_take_the_number_of_a_later_fixed_one():
    needs = Needs.of(ports=[Port(), Port(number=80), Port()])
    slices = take_slices(needs, [Resource("ports", ((80, 81), (90, 99)))]).unwrap()
    assert slices.ports == (81, 80, 90)
    assert slices.resources == (Resource("ports", ((80, 81), (90, 90))),)


def test_reserved_ports_go_before_lower_unreserved_ones():
    offered = [Resource("ports", ((1, 9),)), Resource("ports", ((50, 50),), STATIC)]
    assert take_slices(Needs.of(ports=2), offered).unwrap().ports == (50, 1)


def test_the_smallest_mount_disk_that_fits_is_taken_whole():
    offered = [disk(size, DiskType.MOUNT) for size in (900, 50, 200)]
    needs = Needs(volumes=(Volume("data", 100, DiskType.MOUNT),))
    assert take_slices(needs, offered).unwrap().disks == (offered[2],)


def test_a_mount_disk_that_is_reserved_for_the_instance_goes_before_a_smaller_one():
    offered = [disk(200, DiskType.MOUNT), disk(900, DiskType.MOUNT, OWN)]
    needs = Needs(volumes=(Volume("data", 100, DiskType.MOUNT),))
    assert take_slices(needs, offered).unwrap().disks == (offered[1],)


def test_a_volume_is_never_pieced_together():
    volume, offered = Volume("data", 100), [disk(60), disk(70, reservations=STATIC)]
    assert take_slices(Needs(volumes=(volume,)), offered).failure() == (NoDisk(volume, 70),)


def test_the_preferred_disk_is_passed_over_if_that_is_the_only_way_to_fit_all_volumes():
    volumes = (Volume("a", 3), Volume("b", 4), Volume("c", 3))
    slices = take_slices(Needs(volumes=volumes), [disk(6, reservations=STATIC), disk(4)]).unwrap()
    assert [each.reservations for each in slices.disks] == [STATIC, (), STATIC]


def test_very_many_volumes_that_cannot_be_packed_are_refused_without_trying_every_way():
    volumes = tuple(Volume(str(n), 100, DiskType.PATH) for n in range(41))
    offered = [disk(250 + n, DiskType.PATH) for n in range(20)]
    assert len(take_slices(Needs(volumes=volumes), offered).failure()) == 1


def test_the_sandbox_gets_only_the_root_disk_that_volumes_leave():
    kept = Resource("disk", 9000, OWN, volume=Persistence("id", "data"))
    offered = [disk(1500), disk(9000, DiskType.PATH), disk(9000, DiskType.MOUNT), kept]
    needs = Needs.of(disk=1, volumes=[Volume("data", 1000)])
    assert take_slices(needs, offered).failure() == (Shortage("disk", 1000, 500),)


def test_every_reason_is_listed_with_its_figures():
    volume = Volume("data", 5000, DiskType.MOUNT, 8000)
    needs = Needs.of(cpus=1.5, mem=64, ports=[Port(number=80), Port(), Port()], volumes=[volume])
    offered = [Resource("cpus", 1499), Resource("ports", ((9, 9),)), disk(9000, DiskType.MOUNT)]
    reasons = take_slices(needs, offered).failure()
    assert reasons[2:4] == (PortNotOffered(80), TooFewPorts(2, 1))
    assert list(map(str, reasons)) == [
        "cpus: needs 1.5, has 1.499",
        "mem: needs 64 MB, has 0 MB",
        "port 80: in use, or not on offer",
        "ports: needs 2, has 1",
        "volume data: needs a MOUNT disk of 5 to 8 MB, the largest has 9 MB",
    ]
