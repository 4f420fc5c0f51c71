# Each flag of `kiln agent` can be a key here. After a change: systemctl restart kiln-agent
# The token to join with goes into agent.env.

# For another place, the unit needs ReadWritePaths= too.
data: /var/lib/kiln-agent

# slots: 4
# labels: {rack: 2}
# sdks: {hpcx: /opt/hpcx-2.19}
