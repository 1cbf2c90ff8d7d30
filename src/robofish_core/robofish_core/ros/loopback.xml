<?xml version="1.0" encoding="UTF-8"?>
<!-- Keeps Fast DDS on this host. ROS's own LOCALHOST range still listens on every interface. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>memory</transport_id>
      <type>SHM</type>
      <!-- With the default size, most camera images are lost. -->
      <segment_size>33554432</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>loopback</transport_id>
      <type>UDPv4</type>
      <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
      <!-- Nodes that start together announce themselves in a burst. The kernel may grant less. -->
      <receiveBufferSize>8388608</receiveBufferSize>
      <maxInitialPeersRange>64</maxInitialPeersRange>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="robofish" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>memory</transport_id>
        <transport_id>loopback</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <propertiesPolicy>
        <properties>
          <!-- Fast DDS 3 connects nothing of a type until a peer has described it, and can miss
               the answer for good. Every node here has its types compiled in. -->
          <property><name>fastdds.type_propagation</name><value>disabled</value></property>
        </properties>
      </propertiesPolicy>
      <builtin>
        <discovery_config>
          <!-- A newcomer calls before it listens, so it often misses the answers and waits for
               the next announcement. By default that is 3 s away, also for `robofish stop`. -->
          <leaseAnnouncement><sec>0</sec><nanosec>400000000</nanosec></leaseAnnouncement>
        </discovery_config>
        <metatrafficUnicastLocatorList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </metatrafficUnicastLocatorList>
        <initialPeersList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </initialPeersList>
      </builtin>
    </rtps>
  </participant>
</profiles>
