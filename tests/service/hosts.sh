# shellcheck shell=bash
# What the tests and the benchmark do on the hosts of "box run". $PACKAGES is the directory of the packages.
service=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
readonly service box=$service/box
COLLCTL=collctl COLLD=colld RANK=steady
# shellcheck source=../cli/harness.sh
. "$service/../cli/harness.sh"

# enter_lab HOSTS ARGUMENT...: runs this script again, beside that many hosts.
enter_lab() {
    [[ -v BOX_CGROUP ]] || exec "$box" run "$1" -- "$0" "${@:2}"
}

on() {
    "$box" on "$@"
}

# as_user HOST COMMAND...
as_user() {
    on "$1" setpriv --reuid 1000 --regid 1000 --clear-groups \
        env --chdir /home/user HOME=/home/user XDG_RUNTIME_DIR=/run/user/1000 "${@:2}"
}

# write HOST FILE: from standard input.
write() {
    on "$1" install -D -m 644 /dev/stdin "$2"
}

# copy_packages HOST DIRECTORY [PACKAGE...]: the daemon, the library, its headers and those named, to /tmp/packages.
copy_packages() {
    local name
    on "$1" rm -rf /tmp/packages
    for name in colld libcolld0 libcolld-dev "${@:3}"; do
        write "$1" "/tmp/packages/$name.deb" <"$2/$name"_*.deb
    done
}

# install_packages HOST DIRECTORY [PACKAGE...]: the same packages.
install_packages() {
    copy_packages "$@"
    on "$1" env SYSTEMD_LOG_LEVEL=warning dpkg --install --recursive /tmp/packages >/dev/null
}

# make_newer [COMMAND...]: leaves the same packages in newer/, as a later version. COMMAND may change each in tree/.
# shellcheck disable=SC2120 # the command is optional
make_newer() {
    local package version
    rm -rf newer
    mkdir newer
    for package in "$PACKAGES"/{colld,libcolld0,libcolld-dev}_*.deb; do
        version=$(dpkg-deb --field "$package" Version)
        dpkg-deb --raw-extract "$package" tree
        sed -i -E 's/^(Version: .*)/\1+1/; s/(libcolld0 \(= [^)]*)/\1+1/' tree/DEBIAN/control
        sed -i -E "s/('|'colld )$version([' ])/\1$version+1\2/g" tree/DEBIAN/preinst
        "${@:-true}"
        dpkg-deb --build -Znone tree newer
        rm -r tree
    done
}

# boot HOST [PACKAGE...]
boot() {
    "$box" boot "$1" &
    eventually "$box" is-up "$1"
    install_packages "$1" "$PACKAGES" "${@:2}"
}

# compile HOST SOURCE: as the README says, into the user's home.
compile() {
    local name
    name=$(basename "$2" .c)
    write "$1" "/home/user/$name.c" <"$2"
    as_user "$1" sh -c "cc -O2 $name.c -o $name \$(pkg-config --cflags --libs colld)"
}

# configure HOST LINE...
configure() {
    printf '%s\n' "${@:2}" | write "$1" /etc/colld/colld.conf
}

# copy_key FROM TO
copy_key() {
    on "$1" cat /etc/colld/cluster.key | on "$2" install -m 600 /dev/stdin /etc/colld/cluster.key
}

# boot_cluster COUNT [LINE...]: the lines go in [cluster].
boot_cluster() {
    local number
    for ((number = 1; number <= $1; number++)); do
        boot "host$number"
        if ((number == 1)); then on host1 collctl keygen /etc/colld/cluster.key; else copy_key host1 "host$number"; fi
        configure "host$number" '[cluster]' "nodes = host[1-$1]" "${@:2}"
        on "host$number" systemctl restart colld
    done
}

# property HOST NAME [UNIT]
property() {
    on "$1" systemctl show --value --property "$2" "${3-colld.service}"
}

# start_job HOST...: steady.c, with a rank on each. The file pauses.RANK gets what a rank prints.
# $JOB may name the job, and $IDLE_GROUPS is passed on.
start_job() {
    local host rank=0 input=orders
    for host in $(printf '%s\n' "$@" | sort -u); do
        compile "$host" "$service/steady.c"
    done
    rm -f orders pauses.*
    mkfifo orders
    ranks=() reports=0
    for host; do
        # Under a shell, since nsenter stops when its child does, and stays so.
        as_user "$host" COLLD_JOB="${JOB-steady}" COLLD_RANK=$rank COLLD_SIZE=$# IDLE_GROUPS="${IDLE_GROUPS-0}" \
            sh -c "./steady ${JOB-}; exit" >pauses.$rank 2>errors.$rank <$input &
        ranks+=($!)
        rank=$((rank + 1)) input=/dev/null
    done
    exec {orders}>orders
    job_goes_on || fail "the job has not started: $(cat errors.*)"
}

has_reported() {
    lines "pauses.$1" "$reports" || is_gone "${ranks[$1]}"
}

# Whether every rank finishes calls that it begins from now on.
job_goes_on() {
    local rank
    reports=$((reports + 1))
    (echo >&"$orders") || return
    for rank in "${!ranks[@]}"; do
        eventually has_reported "$rank"
        lines "pauses.$rank" "$reports" || return
    done
}

finish_job() {
    local pid
    job_goes_on || fail "the job has failed: $(cat errors.*)"
    echo end >&"$orders"
    for pid in "${ranks[@]}"; do
        eventually is_gone "$pid"
        wait "$pid" || fail "the job has failed: $(cat errors.*)"
    done
}
