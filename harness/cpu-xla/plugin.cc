// A PJRT plugin for machines with no GPU. It puts XLA's CPU client, which libtensorflow_cc exports,
// behind the C interface of the CUDA plugin. It has only the calls that the trainer makes.
#include <memory>
#include <string>
#include <vector>

#include "xla/literal.h"
#include "xla/pjrt/c/pjrt_c_api.h"
#include "xla/pjrt/pjrt_client.h"
#include "xla/pjrt/plugin/xla_cpu/xla_cpu_pjrt_client.h"

namespace xla {
// Its own header needs MLIR's.
absl::Status ParseMlirModuleStringAndConvertToXlaComputation(absl::string_view text,
                                                             XlaComputation& computation,
                                                             bool use_tuple_args,
                                                             bool return_tuple);
}  // namespace xla

struct PJRT_Error {
  std::string message;
};
struct PJRT_Device {
  xla::PjRtDevice* device;
};
struct PJRT_Client {
  std::unique_ptr<xla::PjRtClient> client;
  PJRT_Device device;
  PJRT_Device* devices[1];
};
struct PJRT_Buffer {
  std::unique_ptr<xla::PjRtBuffer> buffer;
};
struct PJRT_LoadedExecutable {
  std::unique_ptr<xla::PjRtLoadedExecutable> executable;
};
// The event of an upload has no future, since the upload is over when its call returns.
struct PJRT_Event {
  std::unique_ptr<xla::MutableBorrowingLiteral> destination;
  xla::PjRtFuture<> future;
};

namespace {

constexpr absl::string_view kName = "cpu";

PJRT_Error* ErrorOf(const absl::Status& status) {
  return status.ok() ? nullptr : new PJRT_Error{status.ToString()};
}

void DestroyError(PJRT_Error_Destroy_Args* args) { delete args->error; }

void GetErrorMessage(PJRT_Error_Message_Args* args) {
  args->message = args->error->message.data();
  args->message_size = args->error->message.size();
}

PJRT_Error* Initialize(PJRT_Plugin_Initialize_Args*) { return nullptr; }

PJRT_Error* AwaitEvent(PJRT_Event_Await_Args* args) {
  return args->event->destination ? ErrorOf(args->event->future.Await()) : nullptr;
}

PJRT_Error* DestroyEvent(PJRT_Event_Destroy_Args* args) {
  delete args->event;
  return nullptr;
}

PJRT_Error* CreateClient(PJRT_Client_Create_Args* args) {
  auto created = xla::GetXlaPjrtCpuClient({});
  if (!created.ok()) return ErrorOf(created.status());
  PJRT_Client* client = args->client = new PJRT_Client{std::move(*created)};
  client->device.device = client->client->addressable_devices().front();
  client->devices[0] = &client->device;
  return nullptr;
}

PJRT_Error* GetPlatformName(PJRT_Client_PlatformName_Args* args) {
  args->platform_name = kName.data();
  args->platform_name_size = kName.size();
  return nullptr;
}

PJRT_Error* ListDevices(PJRT_Client_AddressableDevices_Args* args) {
  args->addressable_devices = args->client->devices;
  args->num_addressable_devices = 1;
  return nullptr;
}

PJRT_Error* DescribeDevice(PJRT_Device_GetDescription_Args* args) {
  args->device_description = reinterpret_cast<PJRT_DeviceDescription*>(args->device);
  return nullptr;
}

PJRT_Error* GetDeviceKind(PJRT_DeviceDescription_Kind_Args* args) {
  args->device_kind = kName.data();
  args->device_kind_size = kName.size();
  return nullptr;
}

PJRT_Error* Compile(PJRT_Client_Compile_Args* args) {
  xla::XlaComputation computation;
  const absl::string_view text(args->program->code, args->program->code_size);
  const absl::Status parsed = xla::ParseMlirModuleStringAndConvertToXlaComputation(
      text, computation, /*use_tuple_args=*/false, /*return_tuple=*/true);
  if (!parsed.ok()) return ErrorOf(parsed);
  auto compiled = args->client->client->Compile(computation, {});
  if (!compiled.ok()) return ErrorOf(compiled.status());
  args->executable = new PJRT_LoadedExecutable{std::move(*compiled)};
  return nullptr;
}

// What the caller has been given for serializing and must free. A real plugin would just leak it.
int unfreed = 0;

PJRT_Error* GetExecutable(PJRT_LoadedExecutable_GetExecutable_Args* args) {
  args->executable = reinterpret_cast<PJRT_Executable*>(args->loaded_executable);
  unfreed++;
  return nullptr;
}

PJRT_Error* ReleaseExecutable(PJRT_Executable_Destroy_Args*) {
  unfreed--;
  return nullptr;
}

PJRT_Error* Serialize(PJRT_Executable_Serialize_Args* args) {
  auto* loaded =
      reinterpret_cast<PJRT_LoadedExecutable*>(const_cast<PJRT_Executable*>(args->executable));
  auto bytes = loaded->executable->SerializeExecutable();
  if (!bytes.ok()) return ErrorOf(bytes.status());
  auto* serialized = new std::string(std::move(*bytes));
  args->serialized_bytes = serialized->data();
  args->serialized_bytes_size = serialized->size();
  args->serialized_executable = reinterpret_cast<PJRT_SerializedExecutable*>(serialized);
  args->serialized_executable_deleter = [](PJRT_SerializedExecutable* given) {
    delete reinterpret_cast<std::string*>(given);
    unfreed--;
  };
  unfreed++;
  return nullptr;
}

PJRT_Error* Deserialize(PJRT_Executable_DeserializeAndLoad_Args* args) {
  const absl::string_view bytes(args->serialized_executable, args->serialized_executable_size);
  auto loaded = args->client->client->DeserializeExecutable(bytes, std::nullopt);
  if (!loaded.ok()) return ErrorOf(loaded.status());
  args->loaded_executable = new PJRT_LoadedExecutable{std::move(*loaded)};
  return nullptr;
}

PJRT_Error* DestroyExecutable(PJRT_LoadedExecutable_Destroy_Args* args) {
  delete args->executable;
  return nullptr;
}

PJRT_Error* Execute(PJRT_LoadedExecutable_Execute_Args* args) {
  if (unfreed != 0) return ErrorOf(absl::InternalError("A serialized program was not freed"));
  std::vector<xla::PjRtBuffer*> inputs;
  for (size_t index = 0; index < args->num_args; index++) {
    inputs.push_back(args->argument_lists[0][index]->buffer.get());
  }
  xla::ExecuteOptions options;
  options.untuple_result = true;
  auto results = args->executable->executable->Execute({inputs}, options);
  if (!results.ok()) return ErrorOf(results.status());
  PJRT_Buffer** output = args->output_lists[0];
  for (auto& result : results->front()) *output++ = new PJRT_Buffer{std::move(result)};
  return nullptr;
}

PJRT_Error* Upload(PJRT_Client_BufferFromHostBuffer_Args* args) {
  const xla::PrimitiveType type = args->type == PJRT_Buffer_Type_F32   ? xla::F32
                                  : args->type == PJRT_Buffer_Type_S32 ? xla::S32
                                                                       : xla::PRED;
  auto buffer = args->client->client->BufferFromHostBuffer(
      args->data, type, {args->dims, args->num_dims}, /*byte_strides=*/std::nullopt,
      xla::PjRtClient::HostBufferSemantics::kImmutableOnlyDuringCall,
      /*on_done_with_host_buffer=*/nullptr, *args->device->device->default_memory_space(),
      /*device_layout=*/nullptr);
  if (!buffer.ok()) return ErrorOf(buffer.status());
  args->buffer = new PJRT_Buffer{std::move(*buffer)};
  args->done_with_host_buffer = new PJRT_Event;
  return nullptr;
}

// Like the CUDA plugin's, it returns before the values have arrived.
PJRT_Error* Download(PJRT_Buffer_ToHostBuffer_Args* args) {
  xla::PjRtBuffer& source = *args->src->buffer;
  PJRT_Event* event = args->event = new PJRT_Event;
  event->destination = std::make_unique<xla::MutableBorrowingLiteral>(
      static_cast<const char*>(args->dst), source.on_device_shape());
  event->future = source.ToLiteral(event->destination.get());
  return nullptr;
}

PJRT_Error* DestroyBuffer(PJRT_Buffer_Destroy_Args* args) {
  delete args->buffer;
  return nullptr;
}

}  // namespace

extern "C" const PJRT_Api* GetPjrtApi() {
  static PJRT_Api api{PJRT_Api_STRUCT_SIZE};
  api.pjrt_api_version.minor_version = PJRT_API_MINOR;
  api.PJRT_Error_Destroy = DestroyError;
  api.PJRT_Error_Message = GetErrorMessage;
  api.PJRT_Plugin_Initialize = Initialize;
  api.PJRT_Event_Await = AwaitEvent;
  api.PJRT_Event_Destroy = DestroyEvent;
  api.PJRT_Client_Create = CreateClient;
  api.PJRT_Client_PlatformName = GetPlatformName;
  api.PJRT_Client_AddressableDevices = ListDevices;
  api.PJRT_Device_GetDescription = DescribeDevice;
  api.PJRT_DeviceDescription_Kind = GetDeviceKind;
  api.PJRT_Client_Compile = Compile;
  api.PJRT_LoadedExecutable_GetExecutable = GetExecutable;
  api.PJRT_Executable_Destroy = ReleaseExecutable;
  api.PJRT_Executable_Serialize = Serialize;
  api.PJRT_Executable_DeserializeAndLoad = Deserialize;
  api.PJRT_LoadedExecutable_Destroy = DestroyExecutable;
  api.PJRT_LoadedExecutable_Execute = Execute;
  api.PJRT_Client_BufferFromHostBuffer = Upload;
  api.PJRT_Buffer_ToHostBuffer = Download;
  api.PJRT_Buffer_Destroy = DestroyBuffer;
  return &api;
}
