#!/usr/bin/env bash
# A real single-node Kubernetes cluster, in namespaces of its own with no route out.
#
#   node.sh DIR API_PORT PAUSE_IMAGE
#
# It prints "ready PID", where PID is a process in its network, then obeys the lines on its standard
# input. When that input ends, even because the caller was killed, the cluster and DIR are removed.
set -euo pipefail

DIR=$1 API_PORT=$2 PAUSE_IMAGE=$3
NODE_IP=10.244.0.1 POD_CIDR=10.244.0.0/24 SERVICE_CIDR=10.96.0.0/24

wait_for() {
  local what=$1 end=$((SECONDS + 100))
  shift
  until "$@" </dev/null >/dev/null 2>&1; do
    ((SECONDS < end)) || { echo "timed out waiting for $what" >&2; tail -n 5 "$DIR"/*.log >&2; exit 1; }
    sleep 0.2
  done
}

spawn() { "$@" </dev/null >>"$DIR/$1.log" 2>&1 & }

isolate() {
  local options setting chain
  hostname node
  # The kubelet and containerd have fixed paths under these three.
  mkdir var-lib var-log
  mount --bind var-lib /var/lib
  mount --bind var-log /var/log
  mount -t tmpfs tmpfs /run
  mount -t sysfs sysfs /sys
  # Mounted anew, each hierarchy has the cluster's own cgroup as its root.
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ options _; do
    [[ -n $options ]] || continue
    mkdir "/sys/fs/cgroup/${options#name=}"
    mount -t cgroup -o "${options/#name=/none,name=}" cgroup "/sys/fs/cgroup/${options#name=}"
  done </proc/self/cgroup
  # The kubelet would change these for the whole machine, so it gets plain files instead.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    [[ -e /proc/sys/${setting%=*} ]] || continue
    echo "${setting#*=}" >"/run/${setting//\//.}"
    mount --bind "/run/${setting//\//.}" "/proc/sys/${setting%=*}"
  done
  mount --make-rshared /

  ip link set lo up
  ip link add cni0 address 02:00:00:00:00:01 type bridge
  ip address add "$NODE_IP/24" dev cni0
  ip link set cni0 up
  ip route add "$SERVICE_CIDR" dev cni0
  # Refuse a connection to a Service that kube-proxy has no rule for yet. Connection tracking would remember it,
  # untranslated, for two minutes, and lose any later request that happened to get the same source port.
  for chain in OUTPUT FORWARD; do iptables --append "$chain" --destination "$SERVICE_CIDR" --jump REJECT; done
}

configure() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=testkit \
    -addext "subjectAltName=IP:127.0.0.1,IP:$NODE_IP" -keyout tls.key -out tls.crt 2>/dev/null
  cat >kubeconfig <<END
apiVersion: v1
kind: Config
clusters: [{name: test, cluster: {server: "https://127.0.0.1:$API_PORT", certificate-authority: tls.crt}}]
users: [{name: admin, user: {token: "$token"}}]
contexts: [{name: test, context: {cluster: test, user: admin}}]
current-context: test
END
  mkdir cni
  cat >cni/10-test.conflist <<END
{"cniVersion": "1.0.0", "name": "test", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "$POD_CIDR", "routes": [{"dst": "$SERVICE_CIDR"}]}}]}
END
  cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$PAUSE_IMAGE"
  restrict_oom_score_adj = true  # lowering the score needs CAP_SYS_RESOURCE
  disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
  conf_dir = "$DIR/cni"
END
  cat >kubelet.yml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins
evictionHard: {memory.available: 10Mi}
imageGCHighThresholdPercent: 100
maxPods: 240
registryPullQPS: 0
END
}

start_api() {
  spawn kube-apiserver --etcd-servers http://127.0.0.1:2379 --secure-port "$API_PORT" \
    --advertise-address "$NODE_IP" --tls-cert-file tls.crt --tls-private-key-file tls.key \
    --token-auth-file tokens.csv --client-ca-file tls.crt --authorization-mode RBAC \
    --service-cluster-ip-range "$SERVICE_CIDR" --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
    --kubelet-preferred-address-types InternalIP
  api=$!
  wait_for 'the API server' kubectl get --raw /readyz
}

# As PID 1 of the namespaces, so that its end takes every process and mount with it.
run_cluster() {
  local outer_pid api controllers line
  # /proc is still the machine's here.
  read -r outer_pid _ </proc/self/stat
  mount -t proc proc /proc
  cd "$DIR"
  export KUBECONFIG=$DIR/kubeconfig KUBECACHEDIR=$DIR/cache
  isolate
  configure

  spawn etcd --data-dir etcd --unsafe-no-fsync \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
  spawn containerd --config containerd.toml
  start_api
  wait_for containerd ctr version
  spawn kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --service-account-private-key-file accounts.key --root-ca-file tls.crt --kube-api-qps 200 \
    --flex-volume-plugin-dir /var/lib/kubelet/volume-plugins --horizontal-pod-autoscaler-sync-period 2s
  controllers=$!
  spawn kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
  spawn kubelet --kubeconfig "$KUBECONFIG" --config kubelet.yml --node-ip "$NODE_IP"
  wait_for 'the node to register' kubectl get node node
  # Zero leaves the machine's connection tracking as it is.
  spawn kube-proxy --kubeconfig "$KUBECONFIG" --proxy-mode iptables --cluster-cidr "$POD_CIDR" \
    --oom-score-adj 0 --conntrack-max-per-core 0 \
    --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  wait_for 'the node to be ready' kubectl wait --for condition=Ready node/node --timeout 2s
  wait_for 'the node to lose its taints' \
    sh -c 'taints=$(kubectl get node node -o jsonpath={.spec.taints}) && [ -z "$taints" ]'
  wait_for 'the controllers' kubectl get serviceaccount/default configmap/kube-root-ca.crt
  wait_for kube-proxy curl -fsS http://127.0.0.1:10256/healthz

  echo "ready $outer_pid"
  while read -r line; do
    case $line in
      stop-api) kill -KILL "$api" && { wait "$api" || true; } ;;
      start-api) start_api ;;
      freeze-controllers) kill -STOP "$controllers" ;;
      thaw-controllers) kill -CONT "$controllers" ;;
    esac
    echo done
  done
}

# A child of each of the caller's cgroups, so that the caller's limits still apply.
make_cgroups() {
  local options path group file
  while IFS=: read -r _ options path; do
    group=/sys/fs/cgroup/${options#name=}
    [[ -n $options ]] || group=/sys/fs/cgroup/unified
    [[ -d $group ]] || continue
    group=$group${path%/}/hashroll-kubernetes-$$
    mkdir "$group"
    groups+=("$group")
    # By default all its daemons and pods together would weigh as much as one busy process.
    [[ ! -e $group/cpu.shares ]] || echo 8192 >"$group/cpu.shares"
    if [[ $options == *cpuset* ]]; then
      for file in cpuset.cpus cpuset.mems; do cat "$group/../$file" >"$group/$file"; done
    fi
  done </proc/self/cgroup
}

clean_up() {
  local group
  for group in "${groups[@]}"; do
    wait_for "$group to empty" find "$group" -depth -type d -exec rmdir {} +
  done
  rm -rf --one-file-system "$DIR"
}

if (($$ == 1)); then
  run_cluster
else
  groups=()
  trap clean_up EXIT
  make_cgroups
  (
    for group in "${groups[@]}"; do echo "$BASHPID" >"$group/cgroup.procs"; done
    exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child bash "$0" "$@"
  )
fi
